// What the panels of LU and QR share. A panel is a few columns of a matrix. Each of its work-groups
// has some of the rows, and the first has the diagonal.
//
// Every column needs one exchange between all the groups, through a mailbox in global memory. So a
// step finishes one column with the mail of the step before, and sends what the next one needs.
// Portably, several groups take a launch for each step. CHAINED groups all run at once, and poll:
// each word of mail has 32 bits of a value and its step's tag, so that no fence is needed. They
// may keep their rows in a local tile of CAPACITY entries. Without one, memory runs down columns.
<%include file="/lapack/lanes.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/team.cl"/>
<%include file="/common/fast_quotient.cl"/>

#define THREADS_M (THREADS / THREADS_N)
#define WORDS ${element.size // 4}

// `Panels._launch` in families/lapack/panels.py fills this in.
typedef struct {
    // The diagonal entry at which the panel starts, and the length of the whole diagonal.
    long corner, diagonal;
    long groups, rows_each, pitch, first_step, last_step;
    Divisor by_rows_each;
    uint padding;
} Panel;

% if capacity:
#define TILE local
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
typedef int pitch_t;
% else:
#define TILE global
#define SYNC() ${"barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)" if threads > 1 else ""}
typedef long pitch_t;
% endif

// A work-group's rows. `top` is the first one's place in the panel.
typedef struct {
    TILE number *entries;
    pitch_t pitch;
    int top, rows, columns, group;
    long member;
} Share;

#define COLUMN(c) (share.entries + (c) * share.pitch)
#define FOR_ROWS(i, from, thread, threads)                                      \
    for (int i = max((from) - share.top, 0) + (thread) * WIDTH; i < share.rows; \
         i += (threads) * WIDTH)
// A team's work-item takes a batch of rows at a time.
#define FOR_BATCHES(i, from) \
    _Pragma("unroll 1") FOR_ROWS(i, from, get_local_id(0) % THREADS_M, BATCH * THREADS_M)
#define IN_BATCH(b, i) EACH(b, BATCH) if (ROW_IN(b, i) < share.rows)
#define ROW_IN(b, i) ((i) + (b) * THREADS_M)

% if capacity:
// Work-items go through the entries in the order of the matrix's memory.
INLINE void move_tile(global number *a, Layout layout, Share share, bool is_loaded)
{
    const bool by_rows = layout.row_stride != 1;
    const int length = by_rows ? share.columns : share.rows, size = share.rows * share.columns;
    a += layout.offset + share.member * layout.batch_stride + share.top * layout.row_stride;
    #pragma unroll 8
    for (int index = get_local_id(0); index < size; index += THREADS) {
        const int line = index / length, place = index % length;
        const int i = by_rows ? line : place, c = by_rows ? place : line;
        global number *entry = a + i * layout.row_stride + c * layout.column_stride;
        if (is_loaded) COLUMN(c)[i] = *entry;
        else *entry = COLUMN(c)[i];
    }
}
% endif

INLINE Share share_of(global number *a, Layout layout, Panel panel, local number *tile)
{
    const int group = get_group_id(0) % panel.groups, top = group * panel.rows_each;
    const int rows = min(panel.rows_each, layout.rows - top);
    const long member = get_group_id(0) / panel.groups;
    Share share = {0, panel.pitch, top, rows, layout.columns, group, member};
% if capacity:
    share.entries = tile;
    move_tile(a, layout, share, true);
    SYNC();
% else:
    share.entries = a + layout.offset + member * layout.batch_stride + top;
% endif
    return share;
}

INLINE void put_back(global number *a, Layout layout, Share share)
{
% if capacity:
    move_tile(a, layout, share, false);
% endif
}

typedef vector __attribute__((aligned(${(element if width == 1 else element.real).size}))) rows_t;

// Lanes past the last row are zero.
INLINE vector load_rows(TILE const number *column, int i, int rows)
{
    if (WIDTH == 1 || i + WIDTH <= rows) return *(TILE const rows_t *)(column + i);
    Lanes lanes = {(vector)(0)};
    #pragma unroll 1
    for (int lane = 0; lane < rows - i; lane++) lanes.lane[lane] = column[i + lane];
    return lanes.whole;
}

INLINE void store_rows(TILE number *column, int i, int rows, vector v)
{
    const Lanes lanes = {v};
    if (WIDTH == 1 || i + WIDTH <= rows) *(TILE rows_t *)(column + i) = v;
    else
        #pragma unroll 1
        for (int lane = 0; lane < rows - i; lane++) column[i + lane] = lanes.lane[lane];
}

// A group sends a header of two slots, a row of its own, and perhaps the row of the diagonal.
// Steps take turns with two mailboxes: nobody can be two steps ahead of a group that still reads.
#define HEADER 0
#define OWN_ROW 4
#define TOP_ROW (OWN_ROW + MOST_COLUMNS)
#define SLOTS (TOP_ROW + MOST_COLUMNS)

typedef struct {
    ${"volatile" if chained else ""} global ulong *words;
    uint tag;
} Mail;

INLINE Mail mail_of(global ulong *mailboxes, Panel panel, Share share, int step)
{
    const int size = panel.groups * WORDS * SLOTS;
    const Mail mail = {
        mailboxes + 2 * share.member * size + (step & 1) * size,
        panel.corner + step + 1,
    };
    return mail;
}

#define WORD(group, slot, word) mail.words[((group) * WORDS + (word)) * SLOTS + (slot)]

typedef union {
    number value;
    uint words[WORDS];
} Message;

INLINE void send_word(Mail mail, int group, int slot, int word, uint value)
{
    WORD(group, slot, word) = upsample(mail.tag, value);
}

INLINE void send(Mail mail, int group, int slot, number value)
{
    const Message message = {value};
    #pragma unroll
    for (int word = 0; word < WORDS; word++)
        send_word(mail, group, slot, word, message.words[word]);
}

INLINE uint receive_word(Mail mail, int group, int slot, int word, bool *has_arrived)
{
    const ulong tagged = WORD(group, slot, word);
    *has_arrived &= tagged >> 32 == mail.tag;
    return tagged;
}

INLINE number receive(Mail mail, int group, int slot, bool *has_arrived)
{
    Message message;
    #pragma unroll
    for (int word = 0; word < WORDS; word++)
        message.words[word] = receive_word(mail, group, slot, word, has_arrived);
    return message.value;
}

// The statement after this is repeated until all that it receives has `arrived`.
% if chained:
<%include file="/nvidia/polling.cl"/>
#define POLL                                                        \
    for (int polls = 0, is_done = 0; !is_done; count_poll(&polls)) \
        for (bool arrived = true, again = true; again; again = false, is_done = arrived)
% else:
#define POLL for (bool arrived = true, again = true; again; again = false)
% endif
