package chblock

// Preview fills p with the start of the next block, which must be LZ4's, and reads only a few
// kilobytes of that. So a caller can decide whether to make room for a large one. The bytes are
// unchecked, and [Reader.Read] gives them again. It returns fewer only if the block is shorter.
func (r *Reader) Preview(p []byte) (int, error) {
	size, err := r.NextSize()
	if err != nil {
		return 0, err
	}
	p = p[:min(len(p), size)]
	// The length of a run of literals comes before them, at one byte for each 255.
	if enough := headerSize + min(r.storedSize, maxStored(len(p))+size/255); enough > len(r.begun) {
		front := make([]byte, enough)
		if r.err = r.fill(front); r.err != nil {
			return 0, r.err
		}
		r.begun = front
	}
	if r.header[methodAt] != methodLZ4 || !decodeFront(p, r.begun[headerSize:]) {
		r.err = r.bad("it does not begin as LZ4 does")
		return 0, r.err
	}
	return len(p), nil
}

// decodeFront fills p from the start of an LZ4 block. The library decodes only whole ones.
func decodeFront(p, data []byte) bool {
	// A length is half of a token, and if that is full, the sum of the bytes up to the first that is not.
	length := func(half byte) int {
		n := int(half)
		for more := half == 0xf; more && len(data) > 0; data = data[1:] {
			n, more = n+int(data[0]), data[0] == 0xff
		}
		return n
	}
	for at := 0; len(data) > 0; {
		token := data[0]
		data = data[1:]
		literals := length(token >> 4)
		if at += copy(p[at:], data[:min(literals, len(data))]); at == len(p) || len(data) < literals+2 {
			return at == len(p)
		}
		distance := int(data[literals]) | int(data[literals+1])<<8
		if data = data[literals+2:]; distance == 0 || distance > at {
			return false
		}
		const minMatch = 4
		for end := min(at+minMatch+length(token&0xf), len(p)); at < end; at++ {
			p[at] = p[at-distance]
		}
		if at == len(p) {
			return true
		}
	}
	return false
}
