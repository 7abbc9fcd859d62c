"""The one emitter: a schedule becomes a CUDA file that includes nothing of ours."""
