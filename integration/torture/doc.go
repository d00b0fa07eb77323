// Package torture runs five servers and MinIO through a seeded schedule of faults,
// under clients that check Paddock's promises. Run it with "make torture". Without the
// build tag torture, only the tests of the schedule and of the clients' checks run.
package torture
