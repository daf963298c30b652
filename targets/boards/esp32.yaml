title: ESP32 development board
core: xtensa-lx6
project: arduino
clock_hz: 240_000_000
flash_bytes: 1310720
ram_bytes: 327680
platformio:
  platform: espressif32@6.13.0
  board: esp32dev
  framework: arduino
