#include "../numbers.h"

int main(void) {
    void (*volatile functions[])(void) = {two, three, four, five};
    int index, count;
    for (index = 0; index < 4; index++) {
        for (count = 0; count < index + 2; count++) {
            functions[index]();
        }
    }
    return 0;
}
