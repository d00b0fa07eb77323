package server

// StartOn is [Start] with the disks of the test's choosing.
var StartOn = start

// ShortenEpochs makes a member's epochs run out after so many zxids.
func ShortenEpochs(c *Config, zxids uint32) { c.epochLength = zxids }
