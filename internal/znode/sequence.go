package znode

import "strconv"

// paddedDigits is the width of ZooKeeper's sequence numbers.
const paddedDigits = 10

// withSuffix appends a sequence number to prefix. Suffixes sort bytewise as
// their numbers do: one too long for the padding is led by a letter that tells
// its length, and letters sort after digits.
func withSuffix(prefix string, number uint64) string {
	const zeros, lengths = "0000000000", "abcdefghij"
	var buf [20]byte
	digits := strconv.AppendUint(buf[:0], number, 10)
	if excess := len(digits) - paddedDigits; excess > 0 {
		return prefix + lengths[excess-1:excess] + string(digits)
	}
	return prefix + zeros[len(digits):] + string(digits)
}

// parseSuffix returns the number in a suffix that withSuffix made.
func parseSuffix(suffix string) (number uint64) {
	if len(suffix) > paddedDigits {
		suffix = suffix[1:]
	}
	for i := range len(suffix) {
		number = number*10 + uint64(suffix[i]-'0')
	}
	return number
}
