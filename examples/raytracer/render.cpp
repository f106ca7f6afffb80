#include "render.h"

#include <algorithm>

Vec trace(const Scene &scene, const Ray &ray, int bounces) {
    static const Vec sky{0.6, 0.75, 1}, light = Vec{-1, 2, -1}.unit();
    Hit hit = scene.nearest(ray);
    if (!hit.shape) {
        return sky;
    }
    Vec point = ray.origin + ray.direction * hit.distance;
    Vec normal = hit.shape->normal(point);
    double lit = scene.in_shadow(point, light) ? 0 : std::max(0.0, normal.dot(light));
    Vec colour = hit.shape->colour(point) * (0.15 + 0.85 * lit);
    if (bounces == 0) {
        return colour;
    }
    Ray mirrored{point, ray.direction - normal * (2 * normal.dot(ray.direction))};
    return colour * 0.75 + trace(scene, mirrored, bounces - 1) * 0.25;
}

void render_row(const Scene &scene, int y, Vec *pixels) {
    for (int x = 0; x < WIDTH; x++) {
        Vec direction{(x - WIDTH / 2.0) / WIDTH, (HEIGHT * 0.1 - y) / WIDTH, 0.8};
        pixels[x] = trace(scene, {{0, 3, -2}, direction.unit()}, 3);
    }
}
