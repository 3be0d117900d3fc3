//! Bad input names its cause and its place, and leaves an existing output as it was.

use crate::command::{MACHINE, desk_with_machine};
use crate::support::Desk;

const HEADER: &str = "state,action,next_state,probability,reward";

#[test]
fn a_faulty_model_is_refused_with_its_place() {
    let desk = Desk::new();
    desk.write("policy.csv", "precious");
    for (more_columns, lines, phrases) in [
        ("", "a,go,a,0.5,1\na,go,b,0.4,1", &["state 'a', action 'go'", "sum to 0.9"][..]),
        ("", "a,go,a,1,1\nb,go,b,-0.1,1", &["line 3", "probability is -0.1"]),
        ("", "a,go,a,NaN,1", &["line 2", "probability is NaN"]),
        ("", "a,go,a,1,inf", &["line 2", "reward is inf"]),
        ("", "a,go,a,1,lots", &["line 2", "reward is 'lots'"]),
        ("", "a,go,,1,1", &["line 2", "next_state is blank"]),
        ("", "a,go,a,1,1,1", &["line 2", "6 cells"]),
        ("", "", &["m.csv", "nothing below the header"]),
        (",radius", "a,go,a,1,1,-1", &["line 2", "radius is -1"]),
        (",radius", "a,go,a,1,1,NaN", &["line 2", "radius is NaN"]),
        (",radius", "a,go,a,0.5,1,0.1\na,go,b,0.5,1,0.2", &["state 'a', action 'go'", "one radius"]),
        (",step", "a,go,a,1,1,1", &["step 0 has no transitions"]),
        (",step", "a,go,a,1,1,0", &["horizon is 2", "steps 0 to 0"]),
        (",Reward", "a,go,a,1,1,1", &["'reward' and 'Reward'"]),
    ] {
        desk.write("m.csv", format!("{HEADER}{more_columns}\n{lines}\n"));
        desk.assert_refused("solve m.csv --horizon 2 --policy-out policy.csv", 1, phrases);
    }
    desk.write("m.csv", "state,action,next_state,probability\n0,0,0,1\n");
    desk.assert_refused("solve m.csv --horizon 2", 1, &["m.csv", "no column 'reward'"]);
    assert_eq!(desk.read("policy.csv"), "precious");
}

#[test]
fn a_faulty_flag_is_refused_by_name() {
    let desk = desk_with_machine();
    desk.write("start.csv", "state,probability\nnew,0.5\nworn,0.3\n");
    for (flags, code, phrases) in [
        ("--radius -0.1", 1, &["radius is -0.1"][..]),
        ("--radius NaN", 1, &["radius is NaN"]),
        ("--discount 1.5", 1, &["discount is 1.5"]),
        ("--penalty -1", 1, &["penalty is -1"]),
        ("--at-most dose=1", 1, &["no column 'dose'", "reward, risk"]),
        ("--at-most risk=NaN", 1, &["'risk' is NaN"]),
        ("--at-most risk", 2, &["--at-most"]),
        ("--start old", 1, &["'old' is neither a state"]),
        ("--start start.csv", 1, &["start", "sum to 0.8"]),
        ("--terminal old", 1, &["no state 'old'"]),
        ("--payoff risk=row", 1, &["not of the kind row", "state 'cracked'"]),
        ("--set kl --reach listed", 2, &["--reach belongs to --set tv"]),
        ("--set wasserstein --radius 1", 1, &["--coordinates"]),
        ("--backend cpu --dual grid", 2, &["--backend gpu"]),
        ("--policy-out nowhere/policy.csv", 1, &["no folder"]),
        ("--policy-out machine.csv", 1, &["is an input"]),
    ] {
        desk.assert_refused(&format!("solve machine.csv --horizon 3 {flags}"), code, phrases);
    }
    desk.assert_refused("solve absent.csv --horizon 3", 1, &["absent.csv"]);
    desk.assert_refused("solve machine.csv --horizon 0", 1, &["horizon"]);
}

#[test]
fn a_faulty_policy_is_refused_with_its_place() {
    let desk = desk_with_machine();
    for (lines, phrases) in [
        ("0,new,service,1", &["line 2", "'service' is not available in state 'new'"][..]),
        ("0,old,service,1", &["line 2", "no state 'old'"]),
        ("0,new,full speed,0.5", &["step 0, state 'new'", "sum to 0.5"]),
        ("0,new,full speed,1", &["step 1, state 'new'", "gives no action"]),
        ("20,new,full speed,1", &["line 2", "horizon is 20"]),
    ] {
        desk.write("p.csv", format!("step,state,action,probability\n{lines}\n"));
        desk.assert_refused(&format!("evaluate {MACHINE} --policy p.csv"), 1, phrases);
    }
}
