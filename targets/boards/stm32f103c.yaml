title: STM32F103C8 Blue Pill
core: cortex-m3
project: arduino
clock_hz: 72_000_000
flash_bytes: 65536
ram_bytes: 20480
reserved_flash_bytes: 12_000
reserved_ram_bytes: 1_500
cycle_counter: dwt
milliwatts: 150
power_source: the 40 to 50 mA that a user of the vp-digi project reports, at 3.3 V
platformio:
  platform: ststm32@19.6.0
  board: bluepill_f103c8
