#include <stdio.h>

void harness(void);
void put(int character) { putchar(character); }
int main(void) { return harness(), 0; }
