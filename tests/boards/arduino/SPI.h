#pragma once
#include <Arduino.h>

enum { MSBFIRST, SPI_MODE0 };
struct SPISettings { SPISettings(uint32_t, int, int) {} };

constexpr struct {
    void begin() const {}
    void beginTransaction(SPISettings) const {}
    void endTransaction() const {}
    void transfer(void *buffer, size_t count) const
    {
        for (uint8_t *byte = (uint8_t *)buffer; count--; *byte++ = REGISTERS[SPI_BYTE]) REGISTERS[SPI_BYTE] = *byte;
    }
} SPI{};
