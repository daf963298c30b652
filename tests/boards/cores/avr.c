#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>

void harness(void);

void put(int character)
{
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = character;
}

int main(void)
{
    UCSR0B = _BV(TXEN0);
    harness();
    cli();
    sleep_mode(); /* ends the simulation */
}
