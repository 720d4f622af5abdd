"""The arrays that go into a call and come out of it, and the scope that keeps them alive meanwhile."""
