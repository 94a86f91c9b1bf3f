/* An example of a format: `rct -f sizes` writes the elements and bytes that each type holds in all. */
#include <inttypes.h>
#include <rdbkit/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMaxTypes = 32 };

struct Row {
  char type[16];
  uint64_t keys;
  uint64_t elements;
  uint64_t bytes;
};

struct Table {
  const rdbkit_host* host;
  struct Row rows[kMaxTypes];
  size_t size;
};

static const char* open_table(const rdbkit_host* host, void** state) {
  struct Table* table = calloc(1, sizeof *table);
  if (table == NULL) return "out of memory";
  table->host = host;
  *state = table;
  return NULL;
}

static const char* add_key(struct Table* table, const rdbkit_event* event) {
  size_t index = 0;
  while (index < table->size && strcmp(table->rows[index].type, event->type) != 0) ++index;
  if (index == kMaxTypes) return "too many types";
  struct Row* row = &table->rows[index];
  if (index == table->size) {
    snprintf(row->type, sizeof row->type, "%s", event->type);
    ++table->size;
  }
  /* A big value comes in several events. */
  if (event->is_first) ++row->keys;
  row->elements += event->item_count / event->item_width;
  for (size_t item = 0; item < event->item_count; ++item) row->bytes += event->items[item].size;
  return NULL;
}

static void write_table(const struct Table* table) {
  static const char header[] = "type\tkeys\telements\tbytes\n";
  table->host->write(table->host, header, sizeof header - 1);
  for (const struct Row* row = table->rows; row < table->rows + table->size; ++row) {
    char line[96];
    const int size = snprintf(line, sizeof line, "%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n", row->type,
                              row->keys, row->elements, row->bytes);
    table->host->write(table->host, line, (size_t)size);
  }
}

static const char* take_event(void* state, const rdbkit_event* event) {
  if (event->kind == RDBKIT_SNAPSHOT_END) write_table(state);
  return event->kind == RDBKIT_KEY ? add_key(state, event) : NULL;
}

const rdbkit_plugin* rdbkit_plugin_entry(void) {
  static const rdbkit_plugin plugin = {
      .version = RDBKIT_PLUGIN_VERSION, .open = open_table, .event = take_event, .close = free};
  return &plugin;
}
