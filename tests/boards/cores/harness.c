/* Runs the self-test, plays `requests` to it, and then puts a watch through commissioning, a fault and a dead sensor.
 * Everything that it sends goes to `put` as hex. */
#include "board.h"
#include "link.h"
#include "requests.h"

void put(int character);
static size_t played;

int board_read(void) { return played < sizeof requests / sizeof *requests ? requests[played++] : -1; }
uint32_t board_cycles(void) { return 0; }
uint32_t board_microseconds(void) { return 0; }
uint32_t board_hertz(void) { return UINT32_C(150000000); }
void board_pause(void) {}

void board_write(const uint_least8_t *bytes, size_t count)
{
    for (; count; --count, ++bytes) {
        put("0123456789abcdef"[*bytes >> 4]), put("0123456789abcdef"[*bytes & 15]);
    }
    put('\n');
}

void harness(void)
{
    static model_watch_t watch;
    uint32_t noise = 1;
    self_test_report();
    while (played < sizeof requests / sizeof *requests) {
        program_step();
    }
    model_watch_init(&watch);
#ifdef MODEL_BLOB_WORDS
    model_watch_commission(&watch, 8);
#endif
    for (int windows = 0; windows < 22;) {
        int32_t row[MODEL_CHANNELS], values[1 + LINK_RESULT_VALUES];
        model_report_t report;
        for (size_t channel = 0; channel < MODEL_CHANNELS; ++channel) {
            noise = noise * UINT32_C(1664525) + UINT32_C(1013904223);
            row[channel] = windows > 17 ? 70000 : (int32_t)noise >> (windows > 10 ? 12 : 21);
        }
        model_watch_push(&watch, row, 1, &report);
        if (report.window.ready) {
            values[0] = report.status, ++windows;
            link_put_result(values + 1, &report.window);
            link_send(LINK_REPORT, values, 1 + LINK_RESULT_VALUES);
        }
    }
#ifdef MODEL_BLOB_WORDS
    static uint32_t blob[MODEL_BLOB_WORDS];
    link_send(LINK_TIME, (const int32_t *)blob, model_watch_save(&watch, blob) && model_watch_load(&watch, blob) ? MODEL_BLOB_WORDS : 0);
#endif
}
