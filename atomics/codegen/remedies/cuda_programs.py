"""The remedies for costs that come from how a program uses a GPU, and not from one instruction.

An example launches `BLOCKS` blocks of `THREADS` threads, `SIZE` in all, and `place()` numbers them. Its result is the
`digest` of an array. A trace of its "before" names the line that ends in `// costly`.
"""

from atomics.codegen.remedies.data import Change, DataRemedy, Event, Program


def _stepping(kernels: str, first: str, step: str, result: str, steps: str = "STEPS") -> Program:
    loop = f"for (int step = 0; step < {steps}; ++step) {{\n{step}\n}}"
    return Program(f"{kernels}\nlong run() {{\n{first}\n{loop}\nreturn {result};\n}}")


_FEW_SLOTS = "atomics run --profile quick --axis backend=cuda --axis strategy=native,privatized --axis slots=1,1024"

_COPIES = """constexpr int SLOTS = 4096, COPIES = {};
__global__ void deposit(double* sums) {{
  int slot = place() % 2 ? 0 : scrambled(place()) % SLOTS;
  atomicAdd(sums + blockIdx.x % COPIES * SLOTS + slot, place() % 5);  // costly
}}
__global__ void merge(double* sums) {{
  for (int copy = 1; copy < COPIES; ++copy) sums[place()] += sums[copy * SLOTS + place()];
}}"""


def _in_copies(copies: int) -> Program:
    result = "merge<<<SLOTS / THREADS, THREADS>>>(sums), digest(sums, SLOTS)"
    first = "double* sums = zeros<double>(COPIES * SLOTS);"
    return _stepping(_COPIES.format(copies), first, "deposit<<<BLOCKS, THREADS>>>(sums);", result)


def _counting(body: str) -> Program:
    kernel = f"constexpr int BINS = 32;\n__global__ void count(unsigned* bins) {{\n{body}\n}}"
    first = "unsigned* bins = zeros<unsigned>(BINS);"
    return _stepping(kernel, first, "count<<<BLOCKS, THREADS>>>(bins);", "digest(bins, BINS)")


_COUNT_INTO = "for (int i = 0; i < 8; ++i) atomicAdd({} + scrambled(8 * place() + i) % BINS, 1);  // costly"
_IN_GLOBAL = _counting(_COUNT_INTO.format("bins"))
_IN_SHARED = _counting(f"""__shared__ unsigned own[BINS];
if (threadIdx.x < BINS) own[threadIdx.x] = 0;
__syncthreads();
{_COUNT_INTO.format("own")}
__syncthreads();
if (threadIdx.x < BINS) atomicAdd(bins + threadIdx.x, own[threadIdx.x]);""")

PRIVATE_COPIES = DataRemedy(
    "private-copies",
    "atomics that meet on few addresses",
    "if the old values are not used, keep several copies of the slots, let each block update one, and merge them at "
    "the end; a small table fits in shared memory; floating-point sums then round differently",
    _FEW_SLOTS,
    (
        Change(_in_copies(1), _in_copies(64), Event.CROWDED_ATOMICS),
        Change(_IN_GLOBAL, _IN_SHARED, Event.CROWDED_ATOMICS),
    ),
)

_INDEXED = """constexpr int SLOTS = 4096;
__global__ void choose(int* index, double* values) {
  index[place()] = place() % 2 ? 0 : scrambled(place()) % SLOTS;
  values[place()] = place() % 5;
}
__global__ void deposit(double* out, const int* index, const double* values) {
  atomicAdd(out + index[place()], values[place()]);  // costly
}"""
_CHOOSE = """double *out = zeros<double>(SLOTS), *values = zeros<double>(SIZE);
int* index = zeros<int>(SIZE);
choose<<<BLOCKS, THREADS>>>(index, values);"""
SCATTER_ADD = DataRemedy(
    "scatter-add",
    "sums by index that meet on few slots",
    "if this is `out[index] += values`, call atomics.scatter_add, which sums in private copies first and takes torch's "
    "and CuPy's arrays, or CUDA C++'s through scatter_add.cuh; floating-point sums then round differently",
    _FEW_SLOTS,
    (
        Change(
            _stepping(_INDEXED, _CHOOSE, "deposit<<<BLOCKS, THREADS>>>(out, index, values);", "digest(out, SLOTS)"),
            _stepping(
                _INDEXED, _CHOOSE, "atomics::scatter_add(out, SLOTS, index, values, SIZE);", "digest(out, SLOTS)"
            ),
            Event.CROWDED_ATOMICS,
        ),
    ),
)

BACK_TO_SHARED = DataRemedy(
    "back-to-shared",
    "an atomic that moved from shared to global memory",
    "update a copy in each block's shared memory again, and add each of its slots to global memory once",
    _FEW_SLOTS,
    (Change(_IN_GLOBAL, _IN_SHARED, Event.GLOBAL_ATOMICS),),
)


def _updating(kernel: str, launch: str = "update<<<BLOCKS, THREADS>>>(x);") -> Program:
    return _stepping(kernel, "unsigned* x = zeros<unsigned>(SIZE);", launch, "digest(x, SIZE)")


def _stirring(least_blocks: int, pragma: str) -> Program:
    """Each thread keeps 64 numbers."""
    return _updating(f"""__global__ void __launch_bounds__(THREADS, {least_blocks}) update(unsigned* x) {{  // costly
  unsigned state[64], sum = 0;
#pragma unroll
  for (int i = 0; i < 64; ++i) state[i] = scrambled(x[place()] + place() + i);
#pragma unroll 1
  for (int round = 0; round < 16; ++round) {{
#pragma {pragma}
    for (int i = 0; i < 64; ++i) state[i] = state[i] * state[(i + 5) % 64] + round;
  }}
#pragma unroll
  for (int i = 0; i < 64; ++i) sum ^= state[i];
  x[place()] = sum;
}}""")


KEEP_IN_REGISTERS = DataRemedy(
    "keep-in-registers",
    "a kernel that uses local memory",
    "allow it more registers, with a lower second number in `__launch_bounds__` or a higher -maxrregcount; if it "
    "indexes a local array by a loop's variable, unroll that loop; fewer of its blocks may then run at once",
    None,
    (
        Change(_stirring(8, "unroll"), _stirring(1, "unroll"), Event.LOCAL_BYTES),
        Change(_stirring(1, "unroll 1"), _stirring(1, "unroll"), Event.LOCAL_BYTES),
    ),
)


def _walking(words: int) -> Program:
    """Each load waits for the one before, so only other warps can fill the time."""
    kernel = f"""__global__ void walk(unsigned* x, const unsigned* steps) {{  // costly
  __shared__ unsigned ends[{words}];
  unsigned at = place();
#pragma unroll 1
  for (int i = 0; i < 128; ++i) at = (at + steps[at] + 4096) % SIZE;
  ends[threadIdx.x] = at;
  __syncthreads();
  x[place()] += ends[63 - threadIdx.x];
}}"""
    first = "unsigned *x = zeros<unsigned>(SIZE), *steps = zeros<unsigned>(SIZE);"
    return _stepping(kernel, first, "walk<<<SIZE / 64, 64>>>(x, steps);", "digest(x, SIZE)")


def _gathering(least_blocks: int) -> Program:
    """With registers to spare, the compiler loads all the values first."""
    kernel = f"""__global__ void __launch_bounds__(THREADS, {least_blocks})
gather(unsigned* __restrict__ x, const unsigned* __restrict__ values) {{
  unsigned sum = place();
#pragma unroll
  for (int i = 0; i < 128; ++i) sum += values[values[place() + i * THREADS] + i];
  x[place()] += sum;
}}"""
    first = "unsigned *x = zeros<unsigned>(SIZE), *values = zeros<unsigned>(SIZE + 128 * THREADS);"
    return _stepping(kernel, first, "gather<<<BLOCKS, THREADS>>>(x, values);", "digest(x, SIZE)")


LESS_SHARED_MEMORY = DataRemedy(
    "less-shared-memory",
    "occupancy that shared memory limits",
    "give each block only as much shared memory as it uses",
    None,
    (Change(_walking(12000), _walking(64), Event.SHARED_BYTES),),
)

FEWER_REGISTERS = DataRemedy(
    "fewer-registers",
    "occupancy that registers limit",
    "ask for more blocks at once with the second number of `__launch_bounds__`; too high a number makes it spill",
    None,
    (Change(_gathering(1), _gathering(8), Event.REGISTERS),),
)

_ADVANCE = "__global__ void advance(unsigned* x) { x[place()] = scrambled(x[place()] + place()); }"
_MARK = "__global__ void mark(unsigned* x) { for (int i = 0; i < SIZE; i += SIZE / 256) x[i] += 1; }"
_MANAGED = """unsigned* x;
cudaMallocManaged(&x, SIZE * sizeof(unsigned));  // costly
cudaMemset(x, 0, SIZE * sizeof(unsigned));"""


def _marking(mark: str) -> Program:
    step = f"advance<<<BLOCKS, THREADS>>>(x);\ncudaDeviceSynchronize();\n{mark}"
    return _stepping(f"{_ADVANCE}\n{_MARK}", _MANAGED, step, "digest(x, SIZE)")


KEEP_ON_THE_GPU = DataRemedy(
    "keep-on-the-gpu",
    "managed pages that migrate",
    "if the host touches this memory between kernels, do that work in a kernel too, so that its pages stay on the GPU",
    None,
    (
        Change(
            _marking("for (int i = 0; i < SIZE; i += SIZE / 256) x[i] += 1;  // costly"),
            _marking("mark<<<1, 1>>>(x);"),
            Event.MIGRATED_BYTES,
        ),
    ),
)


def _uploading(allocation: str) -> Program:
    first = f"unsigned *x = zeros<unsigned>(SIZE), *host;\n{allocation}\nstd::fill_n(host, SIZE, 7);"
    step = (
        "cudaMemcpy(x, host, SIZE * sizeof(unsigned), cudaMemcpyDefault);  // costly\nadvance<<<BLOCKS, THREADS>>>(x);"
    )
    return _stepping(_ADVANCE, first, step, "digest(x, SIZE)", "4 * STEPS")


PIN_MEMORY = DataRemedy(
    "pin-memory",
    "copies from or to pageable memory",
    "allocate the host's buffer once with cudaMallocHost, or pin it with cudaHostRegister; an asynchronous copy then "
    "returns before it is done, so wait for it before you use the buffer again",
    None,
    (
        Change(
            _uploading("host = new unsigned[SIZE];"),
            _uploading("cudaMallocHost(&host, SIZE * sizeof(unsigned));"),
            Event.PAGEABLE_BYTES,
        ),
        Change(
            _uploading("host = new unsigned[SIZE];"),
            _uploading("cudaHostRegister(host = new unsigned[SIZE], SIZE * sizeof(unsigned), 0);"),
            Event.PAGEABLE_BYTES,
        ),
    ),
)

_ADD = "__global__ void add(unsigned* x, const unsigned* other) { x[place()] += other[place()]; }"
_ON_TWO_GPUS = """cudaSetDevice(1);
unsigned* theirs = zeros<unsigned>(SIZE);
advance<<<BLOCKS, THREADS>>>(theirs);
cudaSetDevice(0);
if (cudaDeviceEnablePeerAccess(1, 0)) cudaGetLastError();
unsigned *x = zeros<unsigned>(SIZE), *ours = zeros<unsigned>(SIZE);"""
_FETCH = "cudaMemcpyPeer(ours, 0, theirs, 1, SIZE * sizeof(unsigned));  // costly"
_USE = "add<<<BLOCKS, THREADS>>>(x, ours);"
COPY_ONCE = DataRemedy(
    "copy-once",
    "copies between GPUs",
    "if the data does not change between the copies, copy it once and keep it on the GPU that uses it",
    None,
    (
        Change(
            _stepping(f"{_ADVANCE}\n{_ADD}", _ON_TWO_GPUS, f"{_FETCH}\n{_USE}", "digest(x, SIZE)", "40 * STEPS"),
            _stepping(f"{_ADVANCE}\n{_ADD}", f"{_ON_TWO_GPUS}\n{_FETCH}", _USE, "digest(x, SIZE)", "40 * STEPS"),
            Event.PEER_BYTES,
        ),
    ),
)


def _in_stream(stream: str) -> Program:
    """Each kernel is one thread's long chain, which leaves the GPU nearly empty."""
    kernel = "__global__ void chain(unsigned* x) { for (int i = 0; i < SIZE / 64; ++i) *x = scrambled(*x + i); }"
    first = """unsigned* x = zeros<unsigned>(8);
cudaStream_t streams[8];
for (auto& each : streams) cudaStreamCreate(&each);"""
    step = f"for (int i = 0; i < 8; ++i) chain<<<1, 1, 0, {stream}>>>(x + i);  // costly\ncudaDeviceSynchronize();"
    return _stepping(kernel, first, step, "digest(x, 8)")


OWN_STREAMS = DataRemedy(
    "own-streams",
    "GPU work that no longer overlaps",
    "if the pieces do not depend on each other, queue each in its own stream, with no synchronise and no use of the "
    "default stream between them",
    None,
    (Change(_in_stream("0"), _in_stream("streams[i]"), Event.QUEUED_KERNELS),),
)

_FILL = "__global__ void fill(unsigned* scratch, int step) { scratch[place()] = place() + step; }"
_TAKE = "unsigned* scratch;\ncudaMalloc(&scratch, 16ul * SIZE * sizeof(unsigned));  // costly"
_WITH_SCRATCH = "fill<<<BLOCKS, THREADS>>>(scratch, step);\nadd<<<BLOCKS, THREADS>>>(x, scratch);"
_X = "unsigned* x = zeros<unsigned>(SIZE);"
REUSE_GPU_MEMORY = DataRemedy(
    "reuse-gpu-memory",
    "frequent allocation on a GPU",
    "allocate it once and reuse it",
    "atomics run -k test_alloc",
    (
        Change(
            _stepping(
                f"{_FILL}\n{_ADD}",
                _X,
                f"{_TAKE}\n{_WITH_SCRATCH}\ncudaFree(scratch);  // costly",
                "digest(x, SIZE)",
                "5 * STEPS",
            ),
            _stepping(f"{_FILL}\n{_ADD}", f"{_X}\n{_TAKE}", _WITH_SCRATCH, "digest(x, SIZE)", "5 * STEPS"),
            Event.GPU_ALLOCATIONS,
        ),
    ),
)


def _in_small_steps(wait: str) -> Program:
    return _stepping(_ADVANCE, _X, f"advance<<<1, THREADS>>>(x);{wait}", "digest(x, SIZE)", "500 * STEPS")


WAIT_ONCE = DataRemedy(
    "wait-once",
    "frequent synchronisation with a GPU",
    "synchronise only where the host uses a result; the kernels of one stream run in order without it",
    None,
    (Change(_in_small_steps("\ncudaDeviceSynchronize();  // costly"), _in_small_steps(""), Event.SYNCHRONISES),),
)

CUDA_REMEDIES = (
    PRIVATE_COPIES,
    SCATTER_ADD,
    BACK_TO_SHARED,
    KEEP_IN_REGISTERS,
    LESS_SHARED_MEMORY,
    FEWER_REGISTERS,
    KEEP_ON_THE_GPU,
    PIN_MEMORY,
    COPY_ONCE,
    OWN_STREAMS,
    REUSE_GPU_MEMORY,
    WAIT_ONCE,
)
