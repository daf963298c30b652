title: Raspberry Pi Pico W
core: cortex-m0plus
project: arduino
clock_hz: 133_000_000
flash_bytes: 2097152
ram_bytes: 262144
reserved_flash_bytes: 330_000
reserved_ram_bytes: 80_000
cycle_counter: rp2040
weights_in_ram: true
milliwatts: 126
power_source: the Pico's, with the radio off
platformio:
  platform: https://github.com/maxgerhardt/platform-raspberrypi.git#9c167c6b8aac4f4cfa6d55a0c4e5b848795150c0
  board: rpipicow
  board_build.core: earlephilhower
