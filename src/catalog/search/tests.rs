use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::profile::{ArgumentProfile, ReplyProfile};
use super::{Index, Profile};

const GARDEN: &[&str] = &[
    "list_beds GET /beds List the beds",
    "add_bed POST /beds Create a bed",
    "get_bed GET /beds/{id} Get a bed",
    "edit_bed PATCH /beds/{id} Update a bed",
    "drop_bed DELETE /beds/{id} Delete a bed",
    "bed_soil GET /beds/{id}/soil Get the soil report",
    "find_plants GET /search/plants Search plants",
    "plant_images GET /plants/{id}/images Get images",
    "watch_plant PUT /plants/{id}/watch Watch a plant",
    "unwatch_plant DELETE /plants/{id}/watch Unwatch a plant",
    "start_pump POST /pump/start Start the pump",
    "my_harvest GET /me/harvest Get the harvest",
    "all_harvest GET /harvest Get the harvest",
];

fn profile(line: &str) -> Profile {
    let [name, method, path, summary] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
    let id = path.contains("{id}").then(|| ArgumentProfile { name: "id".into(), required: true, choices: Vec::new() });
    Profile {
        name: name.into(),
        method: method.parse().ok(),
        path: path.into(),
        summary: summary.into(),
        reads: method == "GET",
        arguments: id.into_iter().collect(),
        reply: ReplyProfile::default(),
        ..Profile::default()
    }
}

fn hits(tools: &[&str], query: &str, limit: usize) -> Vec<String> {
    let profiles: Vec<_> = tools.iter().map(|line| profile(line)).collect();
    let places = Index::of(&profiles).search(query, limit, &vec![true; tools.len()]);
    places.into_iter().map(|place| profiles[place].name.clone()).collect()
}

#[test]
fn a_persons_words_find_the_tool() {
    for (query, tool) in [
        ("get rid of a bed", "drop_bed"),
        ("rename that bed", "edit_bed"),
        ("make a new bed", "add_bed"),
        ("open another bed", "add_bed"),
        ("photos of a plant", "plant_images"),
        ("stop watching this plant", "unwatch_plant"),
        ("what is my harvest?", "my_harvest"),
        ("the soil reprot", "bed_soil"),
        ("edit_bed", "edit_bed"),
    ] {
        assert_eq!(hits(GARDEN, query, 1), [tool], "{query}");
    }
}

#[test]
fn a_plural_and_a_tools_own_verb_count() {
    let tools = [
        "get_job GET /jobs/{id} Get a job",
        "list_jobs GET /jobs List jobs, by state or owner and the newest first",
        "post_buyers_buyer POST /buyers/{id} Update a buyer",
        "post_buyers POST /buyers Create a buyer with an address and a wallet",
        "get_buyers GET /buyers List all buyers",
        "get_buyers_buyer GET /buyers/{id} Retrieve a buyer",
        "read_run GET /runs/{id} Read run",
        "create_run POST /runs Create run",
        "read_runs POST /runs/filter Read runs",
        "count_runs POST /runs/count Count runs",
    ];
    for (query, tool) in [
        ("list jobs", "list_jobs"),
        ("show the jobs", "list_jobs"),
        ("get a job", "get_job"),
        ("get a buyer", "get_buyers_buyer"),
        ("create a buyer", "post_buyers"),
        ("add a buyer", "post_buyers"),
        ("change a buyer", "post_buyers_buyer"),
        ("list runs", "read_runs"),
        ("which runs are there?", "read_runs"),
        ("show a run", "read_run"),
        ("count runs", "count_runs"),
        ("add a run", "create_run"),
    ] {
        assert_eq!(hits(&tools, query, 1), [tool], "{query}");
    }
}

#[test]
fn the_supplier_of_an_identifier_comes_along() {
    assert_eq!(hits(GARDEN, "soil report", 2), ["bed_soil", "list_beds"]);
    assert_eq!(hits(GARDEN, "a picture of Sweet William", 2), ["plant_images", "find_plants"]);
}

#[test]
fn each_clause_gets_its_tool() {
    let found = hits(GARDEN, "start the pump, then delete the bed", 3);
    assert!(["start_pump", "drop_bed"].iter().all(|tool| found.iter().any(|hit| hit == tool)), "{found:?}");
}

#[test]
fn chinese_and_japanese_need_no_spaces() {
    let chinese = ["a GET /a 查询订单", "b DELETE /b 删除订单", "c DELETE /c 删除客户", "d POST /d 新增客户"];
    assert_eq!(hits(&chinese, "请把这个客户移除", 1), ["c"]);
    assert_eq!(hits(&chinese, "创建一位客户", 1), ["d"]);
    let japanese = ["a GET /a メモの一覧を取得", "b DELETE /b メモを削除する", "c POST /c ユーザーを作成する"];
    assert_eq!(hits(&japanese, "このメモを削除してください", 1), ["b"]);
    assert_eq!(hits(&japanese, "新しいユーザーを追加したい", 1), ["c"]);
}

#[test]
fn words_that_nothing_holds_find_nothing() {
    assert_eq!(hits(GARDEN, "zebra", 10), [""; 0]);
    assert_eq!(hits(&[], "list the beds", 10), [""; 0]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

    #[test]
    fn hits_are_visible_distinct_and_within_the_limit(
        query in "((bed|plant|delete|soil|Rose|drop_bed|and|\\PC{1,4})[ ,'\"]){0,8}",
        visible in prop::collection::vec(any::<bool>(), GARDEN.len()),
        limit in 0..6_usize,
    ) {
        let profiles: Vec<_> = GARDEN.iter().map(|line| profile(line)).collect();
        let found = Index::of(&profiles).search(&query, limit, &visible);
        prop_assert!(found.len() <= limit);
        for (at, tool) in found.iter().enumerate() {
            prop_assert!(visible[*tool] && !found[..at].contains(tool));
        }
    }
}
