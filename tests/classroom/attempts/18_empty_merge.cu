struct Moments{int count; float mean; float m2;};
__device__ Moments merge(Moments a, Moments b){ 
 int c=a.count+b.count; float d=b.mean-a.mean;
 return {c, a.mean+d*b.count/c, a.m2+b.m2+d*d*a.count*b.count/c}; }
__global__ void reduce(const float* in, Moments* out, int n){
 __shared__ Moments s[256]; int t=threadIdx.x; Moments m={0,0,0};
 for(int i=t;i<n;i+=256){ float x=in[i]; m.count++; float d=x-m.mean; m.mean+=d/m.count; m.m2+=d*(x-m.mean);}
 s[t]=m; __syncthreads();
 for(int o=128;o;o/=2){ if(t<o) s[t]=merge(s[t],s[t+o]); __syncthreads();}
 if(t==0) *out=s[0];
}
