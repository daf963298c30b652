title: ESP32 development board
core: xtensa-lx6
project: arduino
clock_hz: 240_000_000
flash_bytes: 1310720
ram_bytes: 124580  # all that static data may take
reserved_flash_bytes: 300_000
reserved_ram_bytes: 30_000
cycle_counter: esp
milliwatts: 212
power_source: Flores et al.'s engine study, as energy over time
platformio:
  platform: espressif32@6.13.0
  board: esp32dev
