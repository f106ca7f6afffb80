// Renders spheres on a marble floor with two threads, and saves the picture.
#include <cstdio>
#include <thread>

#include "render.h"

void render_every_other_row(const Scene &scene, int first, std::vector<Vec> &pixels) {
    for (int y = first; y < HEIGHT; y += 2) {
        render_row(scene, y, &pixels[y * WIDTH]);
    }
}

// Slower than it looks, as the profile shows.
bool save_picture(const char *path, const std::vector<Vec> &pixels) {
    std::FILE *file = std::fopen(path, "w");
    if (!file) {
        return false;
    }
    std::fprintf(file, "P3 %d %d 255\n", WIDTH, HEIGHT);
    for (const Vec &pixel : pixels) {
        for (double channel : {pixel.x, pixel.y, pixel.z}) {
            std::fprintf(file, "%d ", int(255 * std::pow(channel, 1 / 2.2)));
        }
    }
    return std::fclose(file) == 0;
}

int main(int argc, char **argv) {
    Scene scene;
    std::vector<Vec> pixels(WIDTH * HEIGHT);
    std::thread helper([&] { render_every_other_row(scene, 1, pixels); });
    render_every_other_row(scene, 0, pixels);
    helper.join();
    const char *path = argc > 1 ? argv[1] : "scene.ppm";
    if (!save_picture(path, pixels)) {
        std::perror(path);
        return 1;
    }
}
