// Package torture runs five servers and MinIO through a seeded schedule of faults,
// under clients that check Paddock's promises. Run it with "make torture".
package torture
