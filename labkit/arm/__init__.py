"""The arm of James, Davison and Johns (2017): workcell, expert, demonstrations, networks and trials."""

# What a network can be tested in. All but the first are in the path-traced stand-in.
TESTS = {
    "sim": "the training simulator, with textures that training never uses",
    "standin": "the stand-in with nothing but the cube and the basket on its table",
    "clutter": "nine mugs, bottles, books and fruit on the table",
    "moving-scene": "a 14-inch fan spins and swings at the back of the table",
    "moving-camera": "the camera rises and sinks by 2 inches every 2 s",
    "spotlight": "a spot 5 to 25 times as bright as the lamp sweeps over the table",
    "small-cube": "a cube of 2.25 cm in place of 4.5 cm",
    "moving-basket": "as the cube arrives, the basket slides to the other side of the arm",
    "second-table": "a polished table top of coarse stone in place of the wood",
    "person": "a person behind the table waves an arm over it",
}

# The paper's ablations: what each switches off, among the network's parts and the randomisation table's groups.
ABLATIONS = {
    "no-randomisation": ("colours", "textures", "light", "shadows", "camera", "clutter", "lens"),
    "no-clutter": ("clutter",),
    "no-textures": ("textures",),
    "fixed-camera": ("camera",),
    "no-shadows": ("shadows",),
    "no-lstm": ("lstm",),
    "no-auxiliary": ("auxiliary",),
    "no-joints": ("joints",),
}
