/* Stands in for bionic's system properties: each is a file in the working folder. */
#include <fcntl.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C"
#endif
    int __system_property_get(const char *name, char *value) {
    const int longest = 91;
    int fd = open(name, O_RDONLY);
    int length = fd < 0 ? 0 : (int)read(fd, value, longest);
    value[length] = 0;
    close(fd);
    return length;
}
