package server

// StartOn is [Start] with the disks of the test's choosing.
var StartOn = start
