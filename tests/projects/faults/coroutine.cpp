// A coroutine that each resumption moves to another thread.
#include <coroutine>
#include <string>
#include <thread>

#include "cases.h"

struct Task {
    struct promise_type {
        Task get_return_object() {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend() {
            return {};
        }
        std::suspend_always final_suspend() noexcept {
            return {};
        }
        void return_void() {
        }
        void unhandled_exception() {
        }
    };
    std::coroutine_handle<promise_type> handle;
};

KEEP void step(std::string &text) {
    text += 'x';
}

Task steps(std::string &text) {
    for (int turn = 0; turn < 50; turn++) {
        for (int i = 0; i < 1000; i++) {
            step(text);
        }
        co_await std::suspend_always{};
    }
}

int main() {
    std::string text;
    Task task = steps(text);
    while (!task.handle.done()) {
        std::thread([&] { task.handle.resume(); }).join();
    }
    task.handle.destroy();
    printf("%zu\n", text.size());
}
