package console

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAJobWorksHalfOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const steps, step = 1000, 100 * time.Microsecond
		began := time.Now()
		j := job{ctx: t.Context(), rested: began}
		for range steps {
			time.Sleep(step)
			if err := j.pace(); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(began); took != 2*steps*step {
			t.Errorf("%v of work took %v", steps*step, took)
		}
	})
}

func TestAPastTreeIsKeptOnlyWhileItIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var held heldTree
		held.keep(new(pastTree))
		for range 3 {
			if time.Sleep(keptIdle - time.Second); held.at(0) == nil || held.at(1) != nil {
				t.Fatal("the tree has gone while in use, or stands for another")
			}
		}
		if time.Sleep(keptIdle + time.Second); held.at(0) != nil {
			t.Error("an idle tree is kept")
		}
	})
}
