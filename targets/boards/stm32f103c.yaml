title: STM32F103C8 Blue Pill
core: cortex-m3
project: arduino
clock_hz: 72_000_000
flash_bytes: 65536
ram_bytes: 20480
platformio:
  platform: ststm32@19.6.0
  board: bluepill_f103c8
  framework: arduino
