#pragma once
#include <memory>
#include <vector>

#include "vec.h"

struct Shape {
    virtual ~Shape() = default;
    virtual double distance(const Ray &ray) const = 0; // infinite for a miss
    virtual Vec normal(Vec point) const = 0;
    virtual Vec colour(Vec point) const = 0;
};

struct Hit {
    const Shape *shape;
    double distance;
};

class Scene {
  public:
    Scene();
    Hit nearest(const Ray &ray) const;
    bool in_shadow(Vec point, Vec toward_light) const;

  private:
    std::vector<std::unique_ptr<Shape>> shapes;
};
