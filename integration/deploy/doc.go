// Package deploy tests the packages and the Helm chart. Run it with "make test-deploy",
// which builds the packages and gives the tests a network of their own.
package deploy
