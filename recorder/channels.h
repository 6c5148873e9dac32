/* Counts messages by communicator, peer and class of tags. The caller holds the lock. */

/* 64 MB. Past that, the counts are given up. */
enum { MOST_CHANNELS = 1 << 20 };

static word channel_count;

/* The channel's row in a hash table, or the free row where it belongs. */
static struct channel *channel_row(struct table *table, word comm, word peer, word tag_class) {
  for (uint64_t index = hash(comm, peer * 64 + tag_class);; index++) {
    struct channel *row = &ROWS(channel, table)[index & (table->capacity - 1)];
    if (!row->is_used || (row->comm == comm && row->peer == peer && row->tag_class == tag_class)) return row;
  }
}

static NOT_INLINED int grow_channels(void) {
  struct table *old = ledger.channels;
  struct table *grown = old && old->capacity == MOST_CHANNELS ? 0 : new_table(old, sizeof(struct channel));
  if (!grown) {
    ledger.is_miscounted = 1;
    return 0;
  }
  grown->used = grown->capacity;
  FOR_EACH_ROW(channel, row, old) {
    if (row->is_used) *channel_row(grown, row->comm, row->peer, row->tag_class) = *row;
  }
  publish(&ledger.channels, grown);
  if (old) munmap(old, table_bytes(old->capacity, sizeof(struct channel)));
  return 1;
}

static struct channel *find_channel(word comm, word peer, word tag_class) {
  int is_crowded = !ledger.channels || 2 * channel_count >= ledger.channels->capacity;
  if (is_crowded && !grow_channels()) return 0;
  struct channel *channel = channel_row(ledger.channels, comm, peer, tag_class);
  if (!channel->is_used) {
    *channel = (struct channel){.is_used = 1, .comm = comm, .peer = peer, .tag_class = tag_class};
    channel_count++;
  }
  return channel;
}

/* Gives a message its number in its channel, or 0. */
static word count_message(const struct operation *message) {
  int has_wildcard = message->peer == ANY || message->tag == ANY;
  struct channel *channel = has_wildcard ? find_channel(message->comm, ANY, 0)
                                         : find_channel(message->comm, message->peer, message->tag % TAG_CLASSES);
  if (!channel) return 0;
  if (message->kind == PROBE) return channel->posted + 1;
  if (message->kind == RECEIVE) return ++channel->posted;
  channel->last_tag = message->tag;
  channel->last_site = message->site;
  return ++channel->sent;
}
