// What the panels of LU and QR share. A panel is a few columns of a matrix that is stored by
// columns. Each of its work-groups has some of the rows, and the first has the diagonal.
//
// Every column needs one exchange between all the groups, through a mailbox in global memory. So a
// step finishes one column with the mail of the step before, and sends what the next one needs.
// Portably, several groups take a launch for each step. CHAINED groups all run at once, and poll:
// each word of mail has 32 bits of a value and its step's tag, so that no fence is needed. They
// may keep their rows in a local tile of CAPACITY entries.
<%include file="/lapack/lanes.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/team.cl"/>

#define THREADS_M (THREADS / THREADS_N)
#define WORDS (sizeof(number) / 4)

// `Panels._launch` in families/lapack/panels.py fills this in.
typedef struct {
    // The diagonal entry at which the panel starts, and the length of the whole diagonal.
    long corner, diagonal;
    long groups, rows_each, pitch, first_step, last_step;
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
#define FOR_ROWS(i, from, thread, threads)                                       \
    _Pragma("unroll ${1 if loose_vectors else 4}")                               \
    for (int i = max((from) - share.top, 0) + (thread) * WIDTH; i < share.rows; \
         i += (threads) * WIDTH)

INLINE global number *rows_in_matrix(global number *a, Layout layout, Share share)
{
    return a + layout.offset + share.member * layout.batch_stride + share.top;
}

INLINE Share share_of(global number *a, Layout layout, Panel panel, local number *tile)
{
    const int group = get_group_id(0) % panel.groups, top = group * panel.rows_each;
    const int rows = min(panel.rows_each, layout.rows - top);
    const long member = get_group_id(0) / panel.groups;
    Share share = {0, panel.pitch, top, rows, layout.columns, group, member};
% if capacity:
    share.entries = tile;
    for (int c = get_local_id(0) / THREADS_M; c < share.columns; c += THREADS_N)
        #pragma unroll 8
        for (int i = get_local_id(0) % THREADS_M; i < rows; i += THREADS_M)
            COLUMN(c)[i] = rows_in_matrix(a, layout, share)[c * layout.column_stride + i];
    SYNC();
% else:
    share.entries = rows_in_matrix(a, layout, share);
% endif
    return share;
}

INLINE void put_back(global number *a, Layout layout, Share share)
{
% if capacity:
    for (int c = get_local_id(0) / THREADS_M; c < share.columns; c += THREADS_N)
        #pragma unroll 8
        for (int i = get_local_id(0) % THREADS_M; i < share.rows; i += THREADS_M)
            rows_in_matrix(a, layout, share)[c * layout.column_stride + i] = COLUMN(c)[i];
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
    const Mail mail = {
        mailboxes + (2 * share.member + (step & 1)) * panel.groups * WORDS * SLOTS,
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
