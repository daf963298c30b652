/* Start-up for QEMU's lx106, and the arithmetic that Debian's libgcc for it lacks. */
#include <stddef.h>
#include <stdint.h>

void harness(void);

static void simcall(int operation, int first, const void *second, int third)
{
    register int a2 __asm__("a2") = operation, a3 __asm__("a3") = first, a5 __asm__("a5") = third;
    register const void *a4 __asm__("a4") = second;
    __asm__ volatile("simcall" : "+r"(a2), "+r"(a3) : "r"(a4), "r"(a5) : "memory");
}

void put(int character) { simcall(4, 1, &character, 1); }
void run(void) { harness(), simcall(1, 0, 0, 0); }

uint32_t stack[1024] __attribute__((aligned(16))); /* as much as the ESP8266 gives loop() */
__asm__(".text\n.literal_position\n.align 4\n.global start\nstart: movi a1, stack + 4096\ncall0 run\n"
        ".align 4\n.global narrow_load_from_flash\nnarrow_load_from_flash: movi a2, 1\nmovi a3, 9\nsimcall\n");

void *memset(void *to, int value, size_t count)
{
    while (count--) ((volatile char *)to)[count] = (char)value;
    return to;
}

void *memcpy(void *to, const void *from, size_t count)
{
    while (count--) ((volatile char *)to)[count] = ((const char *)from)[count];
    return to;
}

uint64_t __muldi3(uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    for (; b; b >>= 1, a += a) product += b & 1 ? a : 0;
    return product;
}

uint64_t __udivdi3(uint64_t a, uint64_t b)
{
    uint64_t rest = 0;
    for (int bit = 0; bit < 64; ++bit) {
        rest += rest + (a >> 63), a += a;
        if (rest >= b) rest -= b, ++a;
    }
    return a;
}

uint64_t __umulsidi3(uint32_t a, uint32_t b) { return __muldi3(a, b); }
int64_t __divdi3(int64_t a, int64_t b) { return a < 0 ? -__udivdi3(-a, b) : __udivdi3(a, b); }
uint32_t __udivsi3(uint32_t a, uint32_t b) { return __udivdi3(a, b); }
uint32_t __umodsi3(uint32_t a, uint32_t b) { return a - b * __udivsi3(a, b); }
int32_t __divsi3(int32_t a, int32_t b) { return __divdi3(a, b); }
