#pragma once
#include <cmath>

struct Vec {
    double x, y, z;

    Vec operator+(Vec other) const {
        return {x + other.x, y + other.y, z + other.z};
    }
    Vec operator-(Vec other) const {
        return {x - other.x, y - other.y, z - other.z};
    }
    Vec operator*(double factor) const {
        return {x * factor, y * factor, z * factor};
    }
    double dot(Vec other) const {
        return x * other.x + y * other.y + z * other.z;
    }
    Vec unit() const {
        return *this * (1 / std::sqrt(dot(*this)));
    }
};

struct Ray {
    Vec origin, direction;
};
