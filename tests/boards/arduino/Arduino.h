// A stand-in for the Arduino core. tests/boards/emulated.py serves its registers.
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { LOW, HIGH, OUTPUT, SS };
typedef enum { OK, FAIL, PENDING, BUSY, CANCEL } STATUS;  // as Espressif's cores have it
enum Register { AVAILABLE, RECEIVED, SENT, BAUD, MICROSECONDS, CYCLES, SPI_BYTE, SELECT };
#define REGISTERS ((volatile uint32_t *)0x40000000)

struct SerialPort {
    void begin(unsigned long baud) const { REGISTERS[BAUD] = baud; }
    int available() const { return REGISTERS[AVAILABLE]; }
    int read() const { return REGISTERS[RECEIVED]; }
    void write(const uint8_t *bytes, size_t count) const { while (count--) REGISTERS[SENT] = *bytes++; }
    explicit operator bool() const { return true; }
};
constexpr SerialPort Serial{};

#ifdef ARDUINO_ARCH_RP2040
constexpr struct { uint32_t getCycleCount() const { return REGISTERS[CYCLES]; } } rp2040{};
#endif

inline unsigned long micros() { return REGISTERS[MICROSECONDS]; }
inline void yield() {}
inline void pinMode(int, int) {}
inline void digitalWrite(int, int level) { REGISTERS[SELECT] = level; }

extern "C" void setup();
extern "C" void loop();
