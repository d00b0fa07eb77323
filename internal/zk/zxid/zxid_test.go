package zxid

import "testing"

func TestNextSkipsCounterZero(t *testing.T) {
	for z, want := range map[int64]int64{0: 1, 0x5_00000000: 0x5_00000001, 0x5_7fffffff: 0x5_80000000, 0x5_ffffffff: 0x6_00000001} {
		if got := Next(z); got != want || !Follows(z, got) {
			t.Errorf("Next(%#x) = %#x, want %#x, which must follow", z, got, want)
		}
	}
}

func TestFollows(t *testing.T) {
	const z = 0x5_00000007
	for next, want := range map[int64]bool{
		z + 1: true, 0x6_00000000: true, 0x6_00000001: true, 0x9_00000001: true,
		z: false, z - 1: false, z + 2: false, 0x6_00000002: false, 0x5_00000001: false, 0x4_00000001: false,
	} {
		if got := Follows(z, next); got != want {
			t.Errorf("Follows(%#x, %#x) = %t", z, next, got)
		}
	}
}

func TestHexIsUnsigned(t *testing.T) {
	for z, want := range map[int64]string{0: "0x0", Make(2, 0xab): "0x2000000ab", -1: "0xffffffffffffffff"} {
		if got := Hex(z); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
