// Instructions of compute capability 9.0: mbarriers with transaction counts, the tensor memory
// accelerator (TMA), and wgmma, the matrix multiplication of a warpgroup of four warps.
//
// The OpenCL compiler rejects some of them, so they pass through it as comments.
// `runtime/retarget.py` uncovers them in its output.
<%include file="/nvidia/ampere.cl"/>

#define SM90A(instruction) "/*sm90a " instruction " sm90a*/"

// These cycles take about twenty seconds. A fault must end in an error, and not in a hung card.
#define PATIENCE (1UL << 35)

INLINE void init_barrier(uint barrier, uint arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
                 :: "r"(barrier), "r"(arrivals) : "memory");
}

INLINE bool try_wait(uint barrier, uint phase)
{
    uint done;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; "
                 "selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(barrier), "r"(phase) : "memory");
    return done;
}

INLINE ulong cycles(void)
{
    ulong now;
    asm volatile("mov.u64 %0, %%clock64;" : "=l"(now));
    return now;
}

INLINE void wait_barrier(uint barrier, uint phase)
{
    if (try_wait(barrier, phase)) return;
    const ulong start = cycles();
    while (!try_wait(barrier, phase))
        if (cycles() - start > PATIENCE) asm volatile("trap;");
}

INLINE void expect_bytes(uint barrier, uint bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 :: "r"(barrier), "r"(bytes) : "memory");
}

INLINE void arrive(uint barrier)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(barrier) : "memory");
}

// The work-item arrives once all its copies by cp.async so far are complete.
INLINE void arrive_after_copies(uint barrier)
{
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];"
                 :: "r"(barrier) : "memory");
}

// This proxy fence lets TMA and wgmma see what the work-item wrote to local memory.
INLINE void publish_local(void) { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// The producer's warpgroup leaves most of its registers to the two or three consumers.
<% kept, taken = (32, 160) if context.get("consumers") == 3 else (40, 232) %>
<% set_registers = 'asm volatile(SM90A("setmaxnreg.{}.sync.aligned.u32 {};"))'.format %>
INLINE void give_up_registers(void) { ${set_registers("dec", kept)}; }
INLINE void take_registers(void) { ${set_registers("inc", taken)}; }

// A position in a ring of stages, each of which has a barrier for "full" and one for "empty".
typedef struct {
    uint stage, phase;
} Turn;

INLINE Turn next_turn(Turn turn, uint stages)
{
    if (++turn.stage == stages) {
        turn.stage = 0;
        turn.phase ^= 1;
    }
    return turn;
}

// This is what a TMA descriptor says of an array of up to four axes. The first axis is dense.
typedef struct {
    global const void *address;
    uint lengths[4];
    ulong byte_strides[3];
    uint box[2];
} Tensor;

#define TENSOR_FLOAT8 "0"
#define TENSOR_INT8 "0"
#define TENSOR_F16 "6"
#define TENSOR_BF16 "10"
#define TENSOR_TF32 "11"
#define SET_FIELD(field, rest, ...)                                                    \
    asm volatile(SM90A("tensormap.replace.tile." field ".shared::cta.b1024." rest ";") \
                 :: "r"(draft), ##__VA_ARGS__ : "memory")

// One warp writes a TMA descriptor: in 128 bytes of local memory first, and from there to `map`.
// A box's lines are 128 or 64 bytes long, and get the swizzle of that width.
INLINE void write_map(global void *map, local uint *memory, Tensor tensor, bool has_short_lines)
{
    const uint draft = local_address(memory), lane = get_local_id(0) % 32;
    memory[lane] = 0;
    sync_warp();
    if (lane == 0) {
        SET_FIELD("global_address", "b64 [%0], %1", "l"(tensor.address));
        SET_FIELD("rank", "b32 [%0], ${tensor_rank - 1}");
% for axis in range(tensor_rank):
        SET_FIELD("box_dim", "b32 [%0], ${axis}, %1",
                  "r"(${f"tensor.box[{axis}]" if axis < 2 else 1}));
        SET_FIELD("global_dim", "b32 [%0], ${axis}, %1", "r"(tensor.lengths[${axis}]));
        SET_FIELD("element_stride", "b32 [%0], ${axis}, 1");
    % if axis:
        SET_FIELD("global_stride", "b64 [%0], ${axis - 1}, %1",
                  "l"(tensor.lengths[${axis}] > 1 ? tensor.byte_strides[${axis - 1}] : 16UL));
    % endif
% endfor
        SET_FIELD("elemtype", "b32 [%0], " TENSOR_${arithmetic.upper()});
        SET_FIELD("interleave_layout", "b32 [%0], 0");
        SET_FIELD("fill_mode", "b32 [%0], 0");
        if (has_short_lines) SET_FIELD("swizzle_mode", "b32 [%0], 2");
        else SET_FIELD("swizzle_mode", "b32 [%0], 3");
    }
    sync_warp();
    asm volatile(SM90A("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic"
                       ".release.gpu.sync.aligned [%0], [%1], 128;")
                 :: "l"(map), "r"(draft) : "memory");
}

// Whoever uses a TMA descriptor calls this first, or passes a barrier after one who has.
INLINE void acquire_map(global const void *map)
{
    asm volatile(SM90A("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;")
                 :: "l"(map) : "memory");
}

<%
    coordinates = "{" + ", ".join(f"%{2 + axis}" for axis in range(tensor_rank)) + "}"
    values = ", ".join(f'"r"(at.s{axis})' for axis in range(tensor_rank))
    copy = f"cp.async.bulk.tensor.{tensor_rank}d"
    load = f"{copy}.shared::cluster.global.mbarrier::complete_tx::bytes"
%>
// Starts a TMA load. What lies outside the tensor arrives as zeros.
INLINE void load_box(uint to, global const void *map, int4 at, uint barrier)
{
    asm volatile(SM90A("${load} [%0], [%1, ${coordinates}], [%${2 + tensor_rank}];")
                 :: "r"(to), "l"(map), ${values}, "r"(barrier) : "memory");
}

INLINE void store_box(uint from, global const void *map, int4 at)
{
    asm volatile(SM90A("${copy}.global.shared::cta.bulk_group [%1, ${coordinates}], [%0]; "
                       "cp.async.bulk.commit_group;")
                 :: "r"(from), "l"(map), ${values} : "memory");
}

// Waits until the local memory of all but the last `pending` TMA stores is free again.
#define WAIT_FOR_STORES(pending) \
    asm volatile(SM90A("cp.async.bulk.wait_group.read %0;") :: "n"(pending) : "memory")

// The compiler cannot merge such stores into one that indexes an array of registers.
INLINE void store_float(uint address, float x)
{
    asm volatile("st.shared.f32 [%0], %1;" :: "r"(address), "f"(x) : "memory");
}

INLINE void store_matrices(uint row, uint a, uint b, uint c, uint d)
{
    asm volatile(SM90A("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};")
                 :: "r"(row), "r"(a), "r"(b), "r"(c), "r"(d) : "memory");
}

% if arithmetic in ("f16", "bf16") or context.get("packed"):
<%include file="/nvidia/pack_pair.cl"/>
% endif

// Returns wgmma's descriptor of an operand in local memory, with the 128-byte swizzle. Where lines
// run across the terms, they come in blocks of 64 entries that are `block_bytes` apart.
INLINE ulong describe_operand(uint address, uint block_bytes)
{
    return (address & 0x3ffff) >> 4 | (block_bytes >> 4) << 16 | (1024UL >> 4) << 32 | 1UL << 62;
}

INLINE void begin_multiplies(void)
{
    asm volatile(SM90A("wgmma.fence.sync.aligned;") ::: "memory");
}

INLINE void commit_multiplies(void)
{
    asm volatile(SM90A("wgmma.commit_group.sync.aligned;") ::: "memory");
}

#define WAIT_FOR_MULTIPLIES(pending) \
    asm volatile(SM90A("wgmma.wait_group.sync.aligned %0;") :: "n"(pending) : "memory")

// Keeps the compiler from moving uses of wgmma's accumulators across a wait.
#define PIN(sums, count)                                               \
    _Pragma("unroll") for (int pinned = 0; pinned < (count); pinned++) \
        asm volatile("" : "+${"r" if arithmetic == "int8" else "f"}"((sums)[pinned]) :: "memory")
