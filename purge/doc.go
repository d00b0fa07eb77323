// Package purge holds every retention rule: what a server's disk and its bucket keep.
// In both, a policy and a listing go in, and a plan of deletions comes out.
//
//	         policy          plan          rules
//	disk     [Policy]        [Plan]        Policy.plan, in local.go
//	bucket   [BucketPolicy]  [BucketPlan]  [BucketPolicy.Plan], in bucket_rules.go
//
// A new rule is a field of a policy, and a few lines in its rules, which do no I/O
// and read no clock. [Policy.Run] also lists the disk and deletes from it. The
// bucket's caller does both for itself.
//
// Invariants: each local snapshot that is kept can still be replayed to the present.
// Neither a bucket's plan, nor any part of it that is carried out in order, deletes
// what a restore to a point inside the window needs.
package purge
