package notice

import (
	"testing"
	"time"

	"slipway/internal/fault"
)

func TestADeliveryBacksOffForADayAndThenFails(t *testing.T) {
	start := time.Unix(1e9, 0)
	d, last := NewDelivery("r", Notice{At: start}), time.Duration(0)
	for d.State == DeliveryPending && d.Attempts < 1000 {
		now := d.NextAt
		d.Attempted(fault.Errorf(fault.Unavailable, "down"), DefaultBackoff, now)
		if want := min(max(2*last, 5*time.Second), 15*time.Minute); d.State == DeliveryPending && d.NextAt.Sub(now) != want {
			t.Fatalf("after attempt %d it waits %s, want %s", d.Attempts, d.NextAt.Sub(now), want)
		}
		last = d.NextAt.Sub(now)
	}
	if d.State != DeliveryFailed || d.Problem != "down" || d.EndedAt.Sub(start).Truncate(time.Hour) != 24*time.Hour {
		t.Errorf("got %+v", d)
	}
}

func TestRetryAfterLengthensTheWaitUpToTheLongestBackoff(t *testing.T) {
	now := time.Unix(1e9, 0)
	for asked, want := range map[time.Duration]struct{ receiver, delivery time.Duration }{
		time.Second: {time.Second, 5 * time.Second}, time.Minute: {time.Minute, time.Minute}, 400 * 24 * time.Hour: {15 * time.Minute, 15 * time.Minute},
	} {
		d := NewDelivery("r", Notice{At: now})
		d.Attempted(Throttled{fault.Errorf(fault.Unavailable, "slow down"), asked}, DefaultBackoff, now)
		if d.RetryAfter.Sub(now) != want.receiver || d.NextAt.Sub(now) != want.delivery || d.Problem != "slow down" {
			t.Errorf("asked to wait %s, it is %+v", asked, d)
		}
	}
}
