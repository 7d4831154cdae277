package hub

// A ring is a first-in, first-out queue whose memory follows its length. The
// zero ring is empty.
type ring[T any] struct {
	slots []T // its length is zero or a power of two
	head  int
	len   int
}

// Rings no larger than this never shrink, so that steady use allocates nothing.
const smallRing = 64

// at returns the i'th oldest item.
func (r *ring[T]) at(i int) *T { return &r.slots[(r.head+i)&(len(r.slots)-1)] }

func (r *ring[T]) push(item T) {
	if r.len == len(r.slots) {
		r.resize(max(1, 2*r.len))
	}
	*r.at(r.len) = item
	r.len++
}

func (r *ring[T]) pop() T {
	var zero T
	item := *r.at(0)
	*r.at(0) = zero
	r.head = (r.head + 1) & (len(r.slots) - 1)
	r.len--
	if len(r.slots) > smallRing && r.len < len(r.slots)/4 {
		r.resize(len(r.slots) / 2)
	}
	return item
}

func (r *ring[T]) resize(size int) {
	slots := make([]T, size)
	for i := range r.len {
		slots[i] = *r.at(i)
	}
	r.slots, r.head = slots, 0
}
