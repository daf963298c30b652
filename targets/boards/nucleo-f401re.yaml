title: ST Nucleo F401RE
core: cortex-m4
project: arduino
clock_hz: 84_000_000
flash_bytes: 524288
ram_bytes: 98304
platformio:
  platform: ststm32@19.6.0
  board: nucleo_f401re
  framework: arduino
