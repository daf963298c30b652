title: ST Nucleo F401RE
core: cortex-m4
project: arduino
clock_hz: 84_000_000
flash_bytes: 524288
ram_bytes: 98304
reserved_flash_bytes: 13_000
reserved_ram_bytes: 1_500
cycle_counter: dwt
milliwatts: 35
power_source: ST's 128 uA/MHz at 3.3 V, for the chip alone
platformio:
  platform: ststm32@19.6.0
  board: nucleo_f401re
