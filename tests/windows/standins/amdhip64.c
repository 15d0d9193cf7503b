/* Stands in for the driver's HIP library: an iGPU first, then an RX 6700 XT.
   STANDIN_HIP=crash or hang makes it fail. OLD_LAYOUT builds HIP 5's form. */
#include <stdlib.h>
#include <string.h>
#include <windows.h>
#define EXPORT __declspec(dllexport)

static int is(const char *fault) {
    const char *chosen = getenv("STANDIN_HIP");
    return chosen && !strcmp(chosen, fault);
}

EXPORT int hipInit(unsigned flags) {
    if (is("crash")) *(volatile int *)0 = 1;
    if (is("hang")) Sleep(INFINITE);
    return 0;
}

EXPORT int hipGetDeviceCount(int *count) {
    *count = getenv("HIP_VISIBLE_DEVICES") ? 1 : 2;
    return 0;
}

static int describe(char *out, int card, int memory, int bus, int integrated, int arch) {
    strcpy(out, card ? "AMD Radeon RX 6700 XT" : "AMD Radeon(TM) Graphics");
    strcpy(out + arch, card ? "gfx1031" : "gfx1036");
    *(unsigned long long *)(out + memory) = card ? 12868124672ULL : 13099650252ULL;
    *(int *)(out + bus) = card ? 3 : 17;
    *(int *)(out + integrated) = !card;
    return 0;
}

EXPORT int hipGetDeviceProperties(char *out, int index) { return describe(out, index, 256, 368, 652, 396); }
#ifndef OLD_LAYOUT
EXPORT int hipGetDevicePropertiesR0600(char *out, int index) { return describe(out, index, 288, 584, 396, 1160); }
#endif
