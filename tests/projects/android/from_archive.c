/* Android maps a library straight from an APK, which glibc cannot. So, before libnative.so starts,
 * this maps its read-only segments again, from $APK at $APK_OFFSET. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include "../programs/cases.h"

static int map_again(struct dl_phdr_info *image, size_t size, void *archive) {
    for (int i = 0; strstr(image->dlpi_name, "libnative.so") && i < image->dlpi_phnum; i++) {
        ElfW(Phdr) segment = image->dlpi_phdr[i];
        size_t lead = segment.p_offset % getpagesize();
        int protection = PROT_READ | (segment.p_flags & PF_X ? PROT_EXEC : 0);
        if (segment.p_type == PT_LOAD && !(segment.p_flags & PF_W)) {
            REQUIRE(mmap((char *)image->dlpi_addr + segment.p_vaddr - lead, segment.p_filesz + lead,
                         protection, MAP_PRIVATE | MAP_FIXED, open(archive, O_RDONLY),
                         atol(getenv("APK_OFFSET")) + segment.p_offset - lead) != MAP_FAILED);
        }
    }
    return 0;
}

__attribute__((constructor)) static void start(void) {
    if (getenv("APK")) {
        dl_iterate_phdr(map_again, getenv("APK"));
    }
}
