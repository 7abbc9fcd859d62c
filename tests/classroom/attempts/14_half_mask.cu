__global__ void reduce(const float* in, float* out, int n) {
 float v=0; int tid=threadIdx.x;
 for(int i=blockIdx.x*blockDim.x+tid;i<n;i+=gridDim.x*blockDim.x) v+=in[i];
 __shared__ float w[8];
 for(int o=16;o;o/=2) v+=__shfl_down_sync(0xffff,v,o);
 if(tid%32==0) w[tid/32]=v; __syncthreads();
 if(tid==0){ for(int k=1;k<8;k++) v+=w[k]; out[blockIdx.x]=v;}
}
