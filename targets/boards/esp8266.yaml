title: ESP8266 NodeMCU
core: xtensa-lx106
project: arduino
clock_hz: 80_000_000
flash_bytes: 1044464
ram_bytes: 81920
reserved_flash_bytes: 280_000
reserved_ram_bytes: 36_000
cycle_counter: esp
platformio:
  platform: espressif8266@4.2.1
  board: nodemcuv2
