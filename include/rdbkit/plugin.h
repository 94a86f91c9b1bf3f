/* The interface of rdbkit's plug-ins: sinks for `ret -n`, and formats for `rct -f`.
 *
 * A plug-in is a shared library that defines `rdbkit_plugin_entry`. It needs this header alone:
 *
 *   cc -shared -fPIC -o mine.so mine.c
 *
 * Its functions are called one at a time and in order, though not always on the same thread. One that returns
 * text has failed: the job stops with that message, which must live until the next call. All other memory
 * that a function is given lives until it returns.
 */
#ifndef RDBKIT_PLUGIN_H
#define RDBKIT_PLUGIN_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size): this is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A host refuses a plug-in that was built for a version that it does not know. */
#define RDBKIT_PLUGIN_VERSION 1

/* Any bytes, without a closing zero. */
typedef struct {
  const char* data;
  size_t size;
} rdbkit_bytes;

typedef enum {
  RDBKIT_SNAPSHOT_START = 1,
  RDBKIT_KEY = 2,
  RDBKIT_LIBRARY = 3, /* `key` is a function library's name, and the one item its code */
  RDBKIT_SNAPSHOT_END = 4,
  /* The items are its name, in any letter case, and its arguments. A cluster shard's flush is FLUSHALL SLOTS
     and the first and last slot of each of its ranges. */
  RDBKIT_COMMAND = 5,
  RDBKIT_POSITION = 6 /* the stream has moved on with nothing that passes the filters */
} rdbkit_event_kind;

typedef struct {
  rdbkit_event_kind kind;
  uint64_t db;
  /* Where to resume once this event has taken effect: text for `ret --from`. Empty for a format. */
  const char* position;

  rdbkit_bytes key;
  /* As `rct -t` names it. */
  const char* type;
  /* In Unix milliseconds; 0 for none. */
  int64_t expire_at_ms;
  /* A big value comes in several events. */
  int is_first;
  int is_last;

  /* A value's elements, each of `item_width` items. Numbers are decimal text.
   *
   *   string             1   a part of it             sortedset   2   member, score
   *   list, set          1   element                  array       2   index, value
   *   hash               2   field, value             stream      3   entry id, field, value
   *   ttlhash            3   field, value, deadline or 0
   *   module, vectorset  1   a part of what DUMP returns; the same for every type under `ret -p dump`
   */
  const rdbkit_bytes* items;
  size_t item_count;
  size_t item_width;
} rdbkit_event;

/* It lives until `close`. */
typedef struct rdbkit_host {
  /* What `ret -c` was given; NULL without that. */
  const char* config;
  /* Appends to the output of rct, or to the stdout of ret. If that fails, the job stops after the event. */
  void (*write)(const struct rdbkit_host* host, const char* data, size_t size);
  void* context;
} rdbkit_host;

typedef struct {
  /* RDBKIT_PLUGIN_VERSION */
  uint32_t version;
  /* Sets `*state`, which the other functions get. All but `event` may be NULL. */
  const char* (*open)(const rdbkit_host* host, void** state);
  const char* (*event)(void* state, const rdbkit_event* event);
  /* Makes all events so far take effect for good, which confirms them. It comes between the source's
   * transactions: when the stream is idle, several times a second while it is not, and at the end. */
  const char* (*flush)(void* state);
  /* For a sink that stores its position with its data: where to resume, or NULL. Asked once, after `open`. */
  const char* (*position)(void* state);
  /* Comes after a failure too, and follows every `open`. */
  void (*close)(void* state);
} rdbkit_plugin;

__attribute__((visibility("default"))) const rdbkit_plugin* rdbkit_plugin_entry(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size) */

#endif
