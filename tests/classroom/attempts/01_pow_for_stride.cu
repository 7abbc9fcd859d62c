__global__ void reduce(const float* in, float* out, int n) {
 __shared__ float s[256]; int tid=threadIdx.x; int g=blockIdx.x*blockDim.x+tid;
 s[tid]= g<n? in[g]:0;
 __syncthreads();
 for(int l=0;l<8;l++){ int st=pow(2,l);
 if(tid%(2*st)==0) s[tid]+=s[tid+st];
 __syncthreads(); }
 if(tid==0) out[blockIdx.x]=s[0];
}
