package mdp_test

import (
	"testing"

	"github.com/inferplan/inferplan/pkg/engine/mdp"
)

func TestANameIsFoundByItsPartsHoweverItWritesTruths(t *testing.T) {
	labels, err := mdp.Named([]string{"hot=True", "hot=FALSE", "hot=True; n=2", "hot=0; n=2", "on=1; n=3", "on=true; n=3", "a; b"})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]int{
		"hot=true": 0, "hot=false": 1, "n=2; hot=true": 2, "hot=false; n=2": 3, "on=true; n=3": 5,
		"on=True; n=3": -1, "hot=true; n=4": -1, "b; a": -1, "hot=2": -1,
	} {
		if got, ok := labels.Index(text); ok != (want >= 0) || ok && got != want {
			t.Errorf("%q gives %d and %v, want %d", text, got, ok, want)
		}
	}
}
