//! Input that is valid but may not mean what its author intended gets a warning, and sound input gets none.

use serde_json::Value;

use crate::command::desk_with_machine;
use crate::support::Desk;

fn warns(result: &Value, phrase: &str) -> bool {
    result["warnings"].as_array().unwrap().iter().any(|warning| warning.as_str().unwrap().contains(phrase))
}

#[test]
fn a_column_that_may_mark_the_end_is_pointed_out() {
    let desk = Desk::new();
    for name in ["done", "Dones", "is_terminal", "terminated"] {
        for [no, yes] in [["0", "1"], ["False", "True"]] {
            desk.write(
                "m.csv",
                format!(
                    "state,action,next_state,probability,reward,{name}\n0,a,1,1,1,{yes}\n1,a,0,1,5,{no}\n"
                ),
            );
            desk.write(
                "l.csv",
                format!("episode,state,action,next_state,reward,{name}\n0,0,a,1,1,{no}\n0,1,a,0,5,{yes}\n"),
            );
            for command in ["solve m.csv --horizon 2", "check m.csv", "offline l.csv --one-hot"] {
                let advice = format!("'{name}' was not taken to end an episode; rename it 'terminated'");
                assert_eq!(warns(&desk.json(command, 0), &advice), name != "terminated", "{command}, {name}");
            }
        }
    }
}

#[test]
fn coordinates_that_change_places_are_pointed_out() {
    let desk = Desk::new();
    for (second, is_moved) in [("v", true), ("y", false)] {
        desk.write(
            "l.csv",
            format!("episode,x,{second},action,reward,next_x,next_{second}\n0,1,2,a,1,3,4\n"),
        );
        assert_eq!(warns(&desk.json("offline l.csv --anchors 2", 0), "order of their names"), is_moved);
    }
}

#[test]
fn a_grid_or_a_start_that_misses_the_log_is_pointed_out() {
    let desk = Desk::new();
    let episodes: String = (0..40).map(|episode| format!("{episode},{},a,1,1,9\n", episode % 2)).collect();
    desk.write("l.csv", format!("episode,state,action,reward,cost,next_state\n{episodes}"));
    let run = |flags: &str, code: i32| desk.json(&format!("offline l.csv {flags}"), code);
    assert!(warns(&run("--anchors 0.9:2:12", 0), "50% of the logged states lie outside the grid"));
    assert!(warns(&run("--anchors 0:9:10 --start 5", 0), "little about the start"));
    assert!(warns(&run("--anchors 0:1:2 --at-most cost=0.5", 3), "on the estimated model"));
    for sound in ["--bins 0:1:2", "--anchors 0:9:10 --start 1"] {
        assert_eq!(run(sound, 0)["warnings"], serde_json::json!([]), "{sound}");
    }
}

#[test]
fn a_simulation_says_when_the_adversary_takes_no_part() {
    let (desk, problem) = (desk_with_machine(), "machine.csv --horizon 3 --start worn --radius 0.1");
    desk.json(&format!("solve {problem} --policy-out p.csv"), 0);
    for under in ["nominal", "worst-case"] {
        let output = desk.run(&format!("simulate {problem} --policy p.csv --episodes 10 --under {under}"));
        assert_eq!(String::from_utf8_lossy(&output.stderr).contains("takes no part"), under == "nominal");
    }
}
