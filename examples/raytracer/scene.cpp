#include "scene.h"

static const double NEAREST = 1e-6;

struct Sphere : Shape {
    Vec centre, tint;
    double radius;

    Sphere(Vec centre, Vec tint, double radius) : centre(centre), tint(tint), radius(radius) {
    }
    double distance(const Ray &ray) const override {
        Vec offset = centre - ray.origin;
        double along = offset.dot(ray.direction);
        double inside = radius * radius - offset.dot(offset) + along * along;
        double entry = inside < 0 ? 0 : along - std::sqrt(inside);
        return entry > NEAREST ? entry : INFINITY;
    }
    Vec normal(Vec point) const override {
        return (point - centre).unit();
    }
    Vec colour(Vec) const override {
        return tint;
    }
};

struct MarbleFloor : Shape {
    double distance(const Ray &ray) const override {
        double entry = -ray.origin.y / ray.direction.y;
        return entry > NEAREST ? entry : INFINITY;
    }
    Vec normal(Vec) const override {
        return {0, 1, 0};
    }
    Vec colour(Vec point) const override {
        double swirl = 0;
        for (double scale = 1; scale < 64; scale *= 2) {
            swirl += std::sin(scale * point.z + std::cos(scale * point.x)) / scale;
        }
        return Vec{1, 1, 1} * (0.6 + 0.3 * std::sin(2 * point.x + 3 * swirl));
    }
};

Scene::Scene() {
    shapes.push_back(std::make_unique<MarbleFloor>());
    for (int i = 0; i < 24; i++) {
        double radius = 0.3 + 0.02 * i, ring = 1 + 0.2 * i;
        Vec centre{ring * std::cos(i * 2.4), radius, 9 + ring * std::sin(i * 2.4)};
        Vec tint{0.5 + 0.5 * std::sin(i), 0.5 + 0.5 * std::sin(i + 2), 0.5 + 0.5 * std::sin(i + 4)};
        shapes.push_back(std::make_unique<Sphere>(centre, tint, radius));
    }
}

Hit Scene::nearest(const Ray &ray) const {
    Hit best{nullptr, INFINITY};
    for (const auto &shape : shapes) {
        double distance = shape->distance(ray);
        if (distance < best.distance) {
            best = {shape.get(), distance};
        }
    }
    return best;
}

bool Scene::in_shadow(Vec point, Vec toward_light) const {
    for (const auto &shape : shapes) {
        if (std::isfinite(shape->distance({point, toward_light}))) {
            return true;
        }
    }
    return false;
}
