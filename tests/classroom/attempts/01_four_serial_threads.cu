__global__ void reduce(const float* in, float* out, int n) {
 __shared__ __align__(16) float s[256]; int tid=threadIdx.x; int g=blockIdx.x*blockDim.x+tid;
 s[tid]= g<n? in[g]:0;
 __syncthreads();
 if(tid<4){ float a=0;
 for(int k=0;k<64;k++) a+=s[tid*64+k]; s[tid*64]=a;}
 __syncthreads();
 if(tid==0) out[blockIdx.x]=s[0]+s[64]+s[128]+s[192];
}
