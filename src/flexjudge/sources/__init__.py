"""Where items come from: users' files, public benchmarks in their own layouts, and generators."""
