__global__ void reduce(const float* in, float* out, int n) {
 __shared__ float s[256]; int tid=threadIdx.x; int g=blockIdx.x*512+tid;
 float v=0; if(g<n) v=in[g]; if(g+256<n) v+=in[g+256];
 s[tid]=v;
 __syncthreads();
 if(tid<128) s[tid]+=s[tid+128]; __syncthreads();
 if(tid<64) s[tid]+=s[tid+64]; __syncthreads();
 if(tid==0){ float a=0; for(int k=0;k<64;k++) a+=s[k]; out[blockIdx.x]=a;}
}
