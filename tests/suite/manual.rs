//! Runs the commands that the manual shows.

use std::fs;

use crate::support::{Desk, has_gpu, in_repository};

/// The arguments of each `rcmdp` command in a page's `sh` blocks.
fn commands(page: &str) -> Vec<String> {
    let page = page.replace("\\\n", " ");
    let lines =
        page.split("```sh\n").skip(1).flat_map(|block| block.lines().take_while(|line| *line != "```"));
    let arguments =
        lines.filter_map(|line| line.strip_prefix("rcmdp ").or(line.strip_prefix("cargo run --release -- ")));
    arguments.map(|line| line.split(" #").next().unwrap().to_owned()).collect()
}

#[test]
fn every_command_in_the_manual_runs() {
    let files =
        |folder: &str| fs::read_dir(in_repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        files("docs").chain(files("")).filter(|path| path.extension().is_some_and(|kind| kind == "md"));
    let mut count = 0;
    for page in pages {
        let desk = Desk::new();
        fs::create_dir(desk.path("examples")).unwrap();
        for example in files("examples").filter(|path| path.is_file()) {
            fs::copy(&example, desk.path("examples").join(example.file_name().unwrap())).unwrap();
        }
        for arguments in commands(&fs::read_to_string(&page).unwrap()) {
            if (arguments.contains("gpu") || arguments.contains("--dual grid")) && !has_gpu() {
                continue;
            }
            let output = desk.run(&arguments);
            assert!(
                output.status.success(),
                "{page:?}: {arguments}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
            count += 1;
        }
    }
    assert!(count >= 5, "only {count} commands were found");
}
