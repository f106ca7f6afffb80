#pragma once
#include "scene.h"

constexpr int WIDTH = 1600, HEIGHT = 900;

void render_row(const Scene &scene, int y, Vec *pixels);
