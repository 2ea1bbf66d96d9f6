// libclc, which stands in for the library of NVIDIA's driver, cannot read textures.
// This is compiled and never run, so the texture also fills the place of the sampler.
static float4 ReadTexel(read_only image1d_buffer_t texture, int at) {
  float x, y, z, w;
  __asm__("tex.1d.v4.f32.s32 {%0, %1, %2, %3}, [%4, %4, {%5}];"
          : "=f"(x), "=f"(y), "=f"(z), "=f"(w)
          : "l"(texture), "r"(at));
  return (float4)(x, y, z, w);
}
#define read_imagef ReadTexel
