// The tail experiment in one pass: Philox4x32-10, Box-Muller, and a histogram in shared memory.
// The host defines BINS, and DIM, the normals a sample (2 for `projected`).

constexpr int POWERS = 4;  // x^2 to x^5

__device__ __forceinline__ uint4 philox(uint4 c) {
    unsigned key0 = 1, key1 = 0;
#pragma unroll
    for (int round = 0; round < 10; ++round) {
        const unsigned long long p0 = 0xD2511F53ull * c.x, p1 = 0xCD9E8D57ull * c.z;
        c = make_uint4(unsigned(p1 >> 32) ^ c.y ^ key0, unsigned(p1),
                       unsigned(p0 >> 32) ^ c.w ^ key1, unsigned(p0));
        key0 += 0x9E3779B9u;
        key1 += 0xBB67AE85u;
    }
    return c;
}

__device__ __forceinline__ float2 box_muller(unsigned radial, unsigned angular) {
    constexpr float STEP = 1.0f / 4294967296.0f;
    // The fast logarithm can come out just above zero near 1.
    const float radius = sqrtf(fabsf(2.0f * __logf((radial + 0.5f) * STEP)));
    // A signed angle stays in [-pi, pi], where the fast sine and cosine are accurate.
    float sine, cosine;
    __sincosf(int(angular) * (6.2831853f * STEP), &sine, &cosine);
    return make_float2(radius * cosine, radius * sine);
}

__device__ __forceinline__ void project(float2& h, float2 weights, const float2* rows) {
    h.x += weights.x * rows[0].x;
    h.y += weights.x * rows[0].y;
    h.x += weights.y * rows[1].x;
    h.y += weights.y * rows[1].y;
}

// Bins are a float's leading bits, counted from the bin that holds the kernel K. Most samples lie
// at or below that bin. Their number follows by subtraction, so they cost no contended atomic.
__device__ __forceinline__ void tally(float2 h, const float* centres, unsigned* histogram) {
    const float product = h.x * h.y;
    float power = product;
#pragma unroll
    for (int i = 0; i < POWERS; ++i) {
        power *= product;
        const int bin =
            (__float_as_int(fabsf(power - centres[i])) >> 19) - (__float_as_int(centres[i]) >> 19);
        if (bin > 0) atomicAdd(&histogram[i * BINS + min(bin, BINS - 1)], 1u);
    }
}

// Samples go in pairs, so that all four words of a Philox block are used even when DIM is 2.
extern "C" __global__ void tail(const float2* __restrict__ points,
                                const float* __restrict__ centres, unsigned long long first_pair,
                                unsigned long long end_pair, unsigned long long* counts) {
    static_assert(DIM % 2 == 0, "Box-Muller gives normals two at a time");
    __shared__ unsigned histogram[POWERS * BINS];
    __shared__ float2 rows[DIM];
    for (int i = threadIdx.x; i < POWERS * BINS; i += blockDim.x) histogram[i] = 0;
    for (int i = threadIdx.x; i < DIM; i += blockDim.x) rows[i] = points[i];
    __syncthreads();

    for (unsigned long long pair = first_pair + blockIdx.x * blockDim.x + threadIdx.x;
         pair < end_pair; pair += gridDim.x * blockDim.x) {
        float2 first = make_float2(0, 0), second = make_float2(0, 0);
#pragma unroll 5
        for (int d = 0; d < DIM; d += 2) {
            const uint4 words = philox(make_uint4(unsigned(pair), unsigned(pair >> 32), d, 0));
            project(first, box_muller(words.x, words.y), rows + d);
            project(second, box_muller(words.z, words.w), rows + d);
        }
        tally(first, centres, histogram);
        tally(second, centres, histogram);
    }

    __syncthreads();
    for (int i = threadIdx.x; i < POWERS * BINS; i += blockDim.x) {
        if (histogram[i]) atomicAdd(&counts[i], (unsigned long long)histogram[i]);
    }
}
